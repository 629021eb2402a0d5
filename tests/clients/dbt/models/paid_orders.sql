SELECT id, item, CAST(price AS DECIMAL(9, 2)) AS price, day FROM {{ ref('orders') }} WHERE paid
