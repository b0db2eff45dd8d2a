# Local files as the server.

- id: csv
  promise: files/csv
  server: {type: local, format: csv, path: t.csv}
  table: &people
    properties:
    - {name: id, logicalType: integer, primaryKey: true}
    - {name: name, logicalType: string, required: true, logicalTypeOptions: {maxLength: 4}}
    - {name: amount, logicalType: number, logicalTypeOptions: {minimum: 0, maximum: 20}}
  kept:
    clean_ok: {files: {t.csv: "id,name,amount\n1,Ann,1.5\n2,Zoë,\n"}}
    columns_reordered_ok: {files: {t.csv: "amount,id,name\n1.5,1,Ann\n"}}
    semicolon_decimal_comma_ok: {files: {t.csv: "id;name;amount\n1;Ann;1,5\n2;Bob;19,99\n"}}
    header_case_and_spaces_ok: {files: {t.csv: "ID, Name ,AMOUNT\n1,Ann,1.5\n"}}
    leading_zeros_ok:
      files: {t.csv: "zip\n01234\n00501\n"}
      table: {properties: [{name: zip, logicalType: string, logicalTypeOptions: {pattern: '^[0-9]{5}$'}}]}
    optional_column_only_in_newer_file_ok:
      server: {type: local, format: csv, path: '*.csv'}
      files: {a.csv: "id,name\n1,Ann\n", b.csv: "id,name,amount\n2,Bob,2\n"}
  broken:
    fraction_in_integer: {files: {t.csv: "id,name,amount\n1.5,Ann,1\n"}, fails: field_type}
    text_in_number: {files: {t.csv: "id,name,amount\n1,Ann,1\n2,Bob,lots\n"}, fails: field_type}
    semicolon_decimal_comma: {files: {t.csv: "id;name;amount\n1;Ann;1,5\n2;Bob;20,01\n"}, fails: field_maximum}
    ragged_row: {files: {t.csv: "id,name,amount\n1,Ann,1\n2,Bob,2,surplus\n3,Cy,3\n"}, fails: records_readable}
    empty_required: {files: {t.csv: "id,name,amount\n1,,1\n"}, fails: field_required}
    declared_encoding_differs:
      server: {type: local, format: csv, path: t.csv, encoding: UTF-8}
      files: {t.csv: "id,name,amount\n1,René,1.5\n"}
      encoding: cp1252
      fails: records_readable
    no_file_matches: {server: {type: local, format: csv, path: '*.csv'}, fails: records_found|model_exists}

- id: json
  promise: files/json
  server: {type: local, format: json, path: t.json}
  table: *people
  broken:
    array_duplicate_key:
      files: {t.json: '[{"id":1,"name":"Ann","amount":1},{"id":1,"name":"Bob","amount":2}]'}
      fails: field_primary_key_unique
    string_for_integer:
      files:
        t.json: |
          {"id":1,"name":"Ann","amount":1}
          {"id":"two","name":"Bob","amount":1}
      fails: field_type

- id: parquet
  promise: files/parquet
  server: {type: local, format: parquet, path: t.parquet}
  table: *people
  kept: copy (select 1 id, 'Ann' as name, 1.5 amount) to '@DIR@/t.parquet'
  broken:
    wrong_type: {sql: "copy (select '1' id, 'Ann' as name, 1.5 amount) to '@DIR@/t.parquet'", fails: field_type}
    column_absent: {sql: "copy (select 1 id, 'Ann' as name) to '@DIR@/t.parquet'", fails: field_is_present}
