WITH daily AS (
  SELECT l_shipmode, l_shipdate, sum(l_extendedprice) AS revenue, percentile(l_quantity, 0.9) AS large_quantity
  FROM lineitem
  GROUP BY 1, 2
)
SELECT *, avg(revenue) OVER (PARTITION BY l_shipmode ORDER BY l_shipdate ROWS 27 PRECEDING) AS four_weeks
FROM daily
ORDER BY four_weeks DESC, l_shipmode, l_shipdate
LIMIT 50
