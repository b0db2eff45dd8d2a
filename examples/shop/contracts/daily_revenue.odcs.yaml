apiVersion: v3.2.0
kind: DataContract
id: shop-daily-revenue
name: Daily revenue
version: 1.0.0
status: active
description:
  purpose: What the revenue dashboard reads.

servers:
  - server: duckdb
    type: duckdb
    database: ../shop.duckdb
    schema: analytics
  - server: postgres
    type: postgres
    host: localhost
    port: 5432
    database: shop
    schema: analytics

schema:
  - name: daily_revenue
    physicalType: table
    description: Completed orders, summed by day.
    dataGranularityDescription: One row for each day that has a completed order.
    properties:
      - name: order_date
        logicalType: date
        physicalType: date
        primaryKey: true
      - name: orders_count
        logicalType: integer
        physicalType: bigint
        required: true
        logicalTypeOptions:
          minimum: 1
      - name: revenue
        description: In euros, tax included.
        logicalType: number
        physicalType: numeric(12,2)
        required: true
        classification: restricted
    quality:
      - id: not_empty
        metric: rowCount
        mustBeGreaterThan: 0
      - id: revenue_not_negative
        description: No day ends with negative revenue.
        type: sql
        query: SELECT COUNT(*) FROM daily_revenue WHERE revenue < 0
        mustBe: 0

slaProperties:
  - property: latency
    value: 2
    unit: d
    element: daily_revenue.order_date

support:
  - channel: "#revenue-data"
    tool: slack

team:
  name: Analytics
