SELECT word, count(*) AS uses, count(DISTINCT o_orderpriority) AS priorities
FROM orders LATERAL VIEW explode(split(lower(o_comment), ' ')) words AS word
WHERE length(word) > 3
GROUP BY word
ORDER BY uses DESC, word
LIMIT 50
