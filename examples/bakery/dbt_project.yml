name: bakery
profile: bakery
require-dbt-version: ">=1.10.8"

flags:
  send_anonymous_usage_stats: false
