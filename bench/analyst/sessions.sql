WITH gaps AS (
  SELECT o_custkey, o_orderdate, o_orderkey, o_totalprice,
    datediff(o_orderdate, lag(o_orderdate) OVER (PARTITION BY o_custkey ORDER BY o_orderdate, o_orderkey)) AS gap
  FROM orders
), streaks AS (
  SELECT *, sum(if(gap <= 90, 0, 1)) OVER (PARTITION BY o_custkey ORDER BY o_orderdate, o_orderkey) AS streak
  FROM gaps
)
SELECT streak, count(*) AS orders, count(DISTINCT o_custkey) AS customers, sum(o_totalprice) AS total
FROM streaks
GROUP BY streak
