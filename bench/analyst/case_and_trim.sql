SELECT initcap(substring_index(trim(o_comment), ' ', 1)) AS opener, count(*) AS orders,
  max(length(replace(upper(o_comment), 'THE ', ''))) AS longest
FROM orders
GROUP BY 1
ORDER BY orders DESC, opener
LIMIT 50
