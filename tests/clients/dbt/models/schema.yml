version: 2

models:
  - name: paid_orders
    columns:
      - name: id
        data_tests: [unique, not_null]
  - name: revenue
    description: What each item has brought in.
    columns:
      - name: item
        data_tests:
          - accepted_values:
              arguments:
                values: [flint, "steel, hardened"]
          - relationships:
              arguments:
                to: ref('orders')
                field: item
