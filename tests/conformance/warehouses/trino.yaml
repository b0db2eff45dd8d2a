not in dbt:
  A column of no declared type is read through JSON, to which Trino cannot cast a timestamp with a zone.:
    [freshness_element_resolves, element_by_logical_name_ok, element_by_logical_name,
    freshness, freshness_newest_counts, freshness_by_an_hour, freshness_beside_null, freshness_of_one_row,
    freshness_of_empty_table, future_within_a_day, future_beside_fresh, future_hides_nothing, future_infinity,
    future_only, latency_ok, latency, sla_number_ok, sla_number, freshness_fraction,
    freshness_fraction_is_not_rounded_up, latency_iso_duration, latency_iso_duration_ok,
    latency_iso_duration_months, latency_iso_duration_days_and_hours, latency_iso_duration_weeks,
    latency_iso_duration_minutes, freshness_bare_column_ok, freshness_bare_column,
    freshness_slaDefaultElement_ok, freshness_slaDefaultElement, element_beats_default_ok,
    element_beats_default, two_latencies_first, two_latencies_second, as_of_exactly_as_old, as_of_with_offset,
    as_of_within_the_skew, as_of_a_second_older, as_of_counts_the_leap_day, as_of_beyond_the_skew, frequency,
    frequency_ok, frequency_empty_table, frequency_future, retention_ok, retention_quoted_number,
    retention_oldest_counts, retention_minus_infinity, retention_iso_duration]
