# Started by `troth dbt sync`. What it did not write here, it leaves alone.
version: 2
models:
  - name: daily_revenue
    description: Completed orders, summed by day.
    config:
      contract:
        enforced: true
      meta:
        datacontract_cli:
          contract_id: shop-daily-revenue
          owner: Analytics
          enforced: true
          managed:
            - contract.enforced
    columns:
      - name: order_date
        data_type: date
        data_tests:
          - not_null:
              config:
                severity: error
                meta:
                  datacontract_cli:
                    check: daily_revenue__order_date__field_required
                    include_in_tests: true
                    contract_versions:
                      - '1.0.0'
                    generated: true
              description: 'daily_revenue.order_date: expects no NULL'
          - unique:
              config:
                severity: error
                meta:
                  datacontract_cli:
                    check: daily_revenue__order_date__field_unique
                    include_in_tests: true
                    contract_versions:
                      - '1.0.0'
                    generated: true
              description: 'daily_revenue.order_date: expects no duplicates of the primary key (order_date)'
        constraints:
          - type: not_null
          - type: primary_key
        config:
          meta:
            datacontract_cli:
              generated: true
              managed:
                - constraints.not_null
                - constraints.primary_key
      - name: orders_count
        data_type: bigint
        data_tests:
          - not_null:
              config:
                severity: error
                meta:
                  datacontract_cli:
                    check: daily_revenue__orders_count__field_required
                    include_in_tests: true
                    contract_versions:
                      - '1.0.0'
                    generated: true
              description: 'daily_revenue.orders_count: expects no NULL'
        constraints:
          - type: not_null
        config:
          meta:
            datacontract_cli:
              generated: true
              managed:
                - constraints.not_null
      - name: revenue
        data_type: numeric(12,2)
        description: In euros, tax included.
        data_tests:
          - not_null:
              config:
                severity: error
                meta:
                  datacontract_cli:
                    check: daily_revenue__revenue__field_required
                    include_in_tests: true
                    contract_versions:
                      - '1.0.0'
                    generated: true
              description: 'daily_revenue.revenue: expects no NULL'
        config:
          meta:
            classification: restricted
            datacontract_cli:
              generated: true
              managed:
                - meta.classification
                - constraints.not_null
        constraints:
          - type: not_null
