name: shop
profile: shop
require-dbt-version: ">=1.10.8"

flags:
  send_anonymous_usage_stats: false

models:
  shop:
    staging:
      +materialized: view
    marts:
      +materialized: table
