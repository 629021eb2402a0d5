{{ config(materialized='table', file_format='parquet') }}

SELECT item, count(*) AS orders, sum(price) AS total, max(day) AS last_day
FROM {{ ref('paid_orders') }}
GROUP BY item
