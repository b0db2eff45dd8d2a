seeds:
  - name: sales
    description: What the till has rung up.
    columns:
      - name: sale_id
        data_tests: [not_null, unique]

models:
  - name: products
    description: What each product has sold.
    columns:
      - name: product
        data_tests: [not_null, unique]
      - name: revenue
        description: In euros.
        data_tests: [not_null]
