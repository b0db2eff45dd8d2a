apiVersion: v3.2.0
kind: DataContract
id: shop-customers
name: Customers
version: 1.0.0
status: active
description:
  purpose: Everyone who has an account in the shop.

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
  - name: customers
    physicalType: table
    dataGranularityDescription: One row for each account.
    properties:
      - name: customer_id
        logicalType: integer
        physicalType: integer
        primaryKey: true
      - name: email
        logicalType: string
        physicalType: text
        required: true
        unique: true
        classification: confidential
        logicalTypeOptions:
          format: email
      - name: country
        description: ISO 3166 code of the billing address.
        logicalType: string
        physicalType: text
        logicalTypeOptions:
          pattern: ^[A-Z]{2}$

team:
  name: Accounts
