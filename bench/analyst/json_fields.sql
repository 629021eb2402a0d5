WITH events AS (
  SELECT to_json(named_struct('id', o_orderkey, 'order', named_struct('status', o_orderstatus, 'total', o_totalprice),
    'tags', array(o_orderpriority, o_clerk))) AS body
  FROM orders
  WHERE o_orderdate >= DATE '1996-01-01'
)
SELECT get_json_object(body, '$.tags[0]') AS priority, count(*) AS orders,
  sum(from_json(body, 'order STRUCT<total: DECIMAL(15, 2)>').order.total) AS total
FROM events
GROUP BY 1
