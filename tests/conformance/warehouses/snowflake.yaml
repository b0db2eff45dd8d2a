cannot arise:
  Snowflake has one type of integer, and one of float.:
    - multipleOf_float_real
    - physical_int8_is_no_byte
    - physical_narrower_float
    - physical_narrower_integer
    - physical_wider_integer
  An ARRAY or an OBJECT declares no inner types.:
    - physical_array_wider_elem
    - struct_field_absent
    - struct_field_text
    - struct_field_wider
  The loader keeps a uuid as text.: [physical_uuid]
not run:
  fakesnow gives 1970 as every table's LAST_ALTERED.:
    [no_element_freshness, not_guessed_birth_date, not_guessed_two_dates_in_key]
  fakesnow lists ARRAY and OBJECT columns as VARIANT.:
    - logical_object_is_array
    - physical_array_alias
    - vector_dimensions
    - vector_dimensions_ok
  fakesnow keeps NUMBER(38, 0) in 64 bits.: [format_widths_highest, format_widths_i64, format_widths_u64]
  Its 30,000 rows are too many for the emulator.: [nullValues_pct_one_in_many]
