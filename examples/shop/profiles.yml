shop:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: shop.duckdb
      schema: analytics
    postgres:
      type: postgres
      host: "{{ env_var('DATACONTRACT_POSTGRES_HOST', 'localhost') }}"
      port: "{{ env_var('DATACONTRACT_POSTGRES_PORT', '5432') | int }}"
      user: "{{ env_var('DATACONTRACT_POSTGRES_USERNAME', 'postgres') }}"
      password: "{{ env_var('DATACONTRACT_POSTGRES_PASSWORD', '') }}"
      dbname: shop
      schema: analytics
