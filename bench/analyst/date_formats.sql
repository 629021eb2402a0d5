SELECT date_format(l_shipdate, 'yyyy-MM') AS month, date_format(l_receiptdate, 'EEEE') AS weekday, count(*) AS lines,
  max(datediff(l_receiptdate, date_trunc('week', l_shipdate))) AS slowest
FROM lineitem
WHERE l_shipmode IN ('AIR', 'MAIL')
GROUP BY 1, 2
