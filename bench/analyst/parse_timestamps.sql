WITH raw AS (
  SELECT concat(cast(o_orderdate AS STRING), ' ', lpad(o_orderkey % 24, 2, '0'), ':', lpad(o_custkey % 60, 2, '0')) AS at
  FROM orders
)
SELECT hour(from_utc_timestamp(to_timestamp(at, 'yyyy-MM-dd HH:mm'), 'America/New_York')) AS local_hour, count(*) AS orders
FROM raw
GROUP BY 1
