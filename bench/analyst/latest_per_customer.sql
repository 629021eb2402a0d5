SELECT o_orderpriority, count(*) AS customers, sum(o_totalprice) AS total
FROM (SELECT *, row_number() OVER (PARTITION BY o_custkey ORDER BY o_orderdate DESC, o_orderkey) AS recency FROM orders)
WHERE recency = 1
GROUP BY 1
