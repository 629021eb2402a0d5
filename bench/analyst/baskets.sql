WITH baskets AS (
  SELECT l_orderkey, array_sort(collect_set(l_shipmode)) AS modes
  FROM lineitem
  WHERE l_shipdate < DATE '1994-01-01'
  GROUP BY l_orderkey
)
SELECT array_join(transform(modes, mode -> substr(mode, 1, 2)), '+') AS mix, count(*) AS orders
FROM baskets
GROUP BY 1
