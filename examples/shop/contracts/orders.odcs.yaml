apiVersion: v3.2.0
kind: DataContract
id: shop-orders
name: Orders
version: 1.0.0
status: active
description:
  purpose: Every order, as the checkout records it.

servers:
  - server: duckdb
    type: duckdb
    database: ../shop.duckdb
    schema: raw
  - server: postgres
    type: postgres
    host: localhost
    port: 5432
    database: shop
    schema: raw

schema:
  - name: orders
    physicalType: table
    dataGranularityDescription: One row for each order.
    properties:
      - name: order_id
        logicalType: integer
        physicalType: integer
        primaryKey: true
      - name: customer_id
        logicalType: integer
        physicalType: integer
        required: true
        relationships:
          - to: customers.odcs.yaml#/schema/customers/properties/customer_id
      - name: order_date
        logicalType: date
        physicalType: date
        required: true
      - name: status
        logicalType: string
        physicalType: text
        required: true
        enum:
          - value: pending
          - value: completed
          - value: cancelled
      - name: total_amount
        description: In euros, tax included. A refund is a cancelled order, never a negative one.
        logicalType: number
        physicalType: numeric(10,2)
        required: true
        logicalTypeOptions:
          minimum: 0

slaProperties:
  - property: latency
    value: 2
    unit: d
    element: orders.order_date

team:
  name: Checkout
