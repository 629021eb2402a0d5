SELECT regexp_extract(o_comment, '([a-z]+ly) ([a-z]+)', 1) AS adverb, count(*) AS orders,
  sum(length(regexp_replace(o_clerk, '[^1-9]+', ''))) AS digits
FROM orders
WHERE o_comment RLIKE '(final|special|pending) (deposits|requests|accounts)'
GROUP BY 1
ORDER BY orders DESC, adverb
LIMIT 50
