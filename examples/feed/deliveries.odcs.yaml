apiVersion: v3.2.0
kind: DataContract
id: deliveries
name: A carrier's daily deliveries
version: 1.0.0
status: active
description:
  purpose: What the carrier has delivered, as it reports each night.
team:
  name: logistics
customProperties:
  - {property: dltSource, value: carrier}
servers:
  - {server: warehouse, type: duckdb, database: warehouse.duckdb, schema: raw}
schema:
  - name: deliveries
    description: One row for each parcel.
    properties:
      - {name: parcel, logicalType: string, primaryKey: true, logicalTypeOptions: {pattern: "^P[0-9]{4}$"}}
      - {name: country, logicalType: string, required: true, enum: [{value: DE}, {value: FR}, {value: NL}]}
      - {name: pieces, logicalType: integer, required: true, logicalTypeOptions: {minimum: 1}}
      - {name: shipped, logicalType: date, required: true}
      - {name: delivered, logicalType: date}
      - {name: recipient, logicalType: string, classification: confidential}
    quality:
      - id: in_order
        type: sql
        description: Nothing arrives before it is shipped.
        query: SELECT COUNT(*) FROM {object} WHERE delivered < shipped
        mustBe: 0
