# Service levels that name their column, and end dates. Data is relative to now(), with hours to spare,
# except where an exact instant matters and `--as-of` fixes the clock.

- id: freshness
  promise: freshness
  type: timestamptz
  contract: 'slaProperties: [{property: freshness, value: 1, unit: d, element: t.c}]'
  fails: servicelevel_freshness
  expect: broken
  rows: (now()-interval '400 days')
  kept:
    newest_counts: (now()-interval '400 days'),(now()-interval '20 hours'),(null)
    date_ok: {type: date, rows: (current_date)}
    on_text:
      type: text
      rows: ((current_date - 400)::text),(current_date::text)
      column: &text_date {logicalType: date, physicalType: text}
  broken:
    by_an_hour: (now()-interval '25 hours')
    beside_null: (now()-interval '2 days'),(null)
    old_date: {type: date, rows: (current_date - 3)}
    old_text: {type: text, rows: '((current_date - 3)::text)', column: *text_date}

- id: freshness_of
  promise: freshness/empty
  type: timestamptz
  contract: 'slaProperties: [{property: latency, value: 1, unit: d, element: t.c}]'
  fails: servicelevel_freshness
  broken:
    empty_table: {}
  kept:
    one_row: (now())

- id: future
  promise: freshness/future
  type: timestamptz
  contract: 'slaProperties: [{property: freshness, value: 1, unit: d, element: t.c}]'
  fails: servicelevel_freshness
  kept:
    beside_fresh: (now()),(now()+interval '900 days')
  broken:
    within_a_day: (now()-interval '9 days'),(now()+interval '20 hours')
    hides_nothing: (now()-interval '9 days'),(now()+interval '30 hours')
    infinity: (now()-interval '9 days'),('infinity')
    only: (now()+interval '900 days')
    sentinel_date: {type: date, rows: "(current_date - 9),('9999-12-31')"}

- id: latency
  promise: latency
  type: timestamptz
  contract: 'slaProperties: [{property: latency, value: 30, unit: minutes, element: t.c}]'
  fails: servicelevel_freshness
  args: [--as-of, '2024-03-01T12:00:00Z']  # a long run would outlast the margin
  kept: ('2024-03-01 11:40:00+00')
  broken: ('2024-03-01 11:20:00+00')

- id: sla_number
  promise: sla/number
  type: timestamptz
  contract: "slaProperties: [{property: latency, value: '6', unit: h, element: t.c}]"
  fails: servicelevel_freshness
  kept: (now()-interval '2 hours')
  broken: (now()-interval '7 hours')

- id: freshness_fraction
  promise: sla/fraction
  type: timestamptz
  contract: 'slaProperties: [{property: freshness, value: 0.5, unit: d, element: t.c}]'
  fails: servicelevel_freshness
  expect: kept
  rows: (now()-interval '1 hour')
  broken:
    is_not_rounded_up: (now()-interval '13 hours')

- id: latency_iso_duration
  promise: sla/iso-duration
  type: timestamptz
  contract: 'slaProperties: [{property: latency, value: PT2H, element: t.c}]'
  fails: servicelevel_freshness
  expect: broken
  rows: (now()-interval '3 hours')
  kept:
    ok: (now())
    months: {rows: (now()-interval '20 days'), contract: 'slaProperties: [{property: latency, value: P1M, element: t.c}]'}
    days_and_hours: {rows: (now()-interval '30 hours'), contract: 'slaProperties: [{property: latency, value: P1DT12H, element: t.c}]'}
    weeks: {rows: (now()-interval '13 days'), contract: 'slaProperties: [{property: latency, value: P2W, element: t.c}]'}
  broken:
    minutes: {contract: 'slaProperties: [{property: latency, value: PT90M, element: t.c}]'}

- id: freshness_bare_column
  promise: sla/bare-column
  type: timestamptz
  contract: 'slaProperties: [{property: freshness, value: 1, unit: d, element: c}]'
  fails: servicelevel_freshness
  broken: (now()-interval '400 days')
  kept: (now())

- id: freshness_slaDefaultElement
  promise: sla/default-element
  type: timestamptz
  contract: |
    slaDefaultElement: t.c
    slaProperties: [{property: freshness, value: 1, unit: d}]
  fails: servicelevel_freshness
  broken: (now()-interval '400 days')
  kept: (now())

- id: element_beats_default
  promise: sla/default-element
  sql: create table t(a timestamptz, b timestamptz)
  table: {properties: [{name: a}, {name: b}]}
  contract: |
    apiVersion: v3.0.2
    slaDefaultElement: t.a
    slaProperties: [{property: latency, value: 1, unit: d, element: t.b}]
  fails: servicelevel_freshness
  kept: (now()-interval '9 days', now())
  broken: (now(), now()-interval '9 days')

- id: two_latencies
  promise: latency
  sql: create table t(a timestamptz, b timestamptz)
  table: {properties: [{name: a}, {name: b}]}
  contract: |
    slaProperties:
    - {property: latency, value: 1, unit: d, element: t.a}
    - {property: latency, value: 1, unit: d, element: t.b}
  fails: servicelevel_freshness
  broken:
    first: (now()-interval '9 days', now())
    second: (now(), now()-interval '9 days')

- id: as_of
  promise: sla/as-of
  type: timestamptz
  args: &noon [--as-of, '2024-03-01T12:00:00Z']
  contract: 'slaProperties: [{property: latency, value: 1, unit: d, element: t.c}]'
  fails: servicelevel_freshness
  kept:
    exactly_as_old: ('2024-02-29 12:00:00+00')
    with_offset: {rows: ('2024-02-29 12:00:00+00'), args: [--as-of, '2024-03-01T14:00:00+02:00']}
    within_the_skew: ('2024-01-01 00:00:00+00'),('2024-03-01 12:05:00+00')
  broken:
    a_second_older: ('2024-02-29 11:59:59+00')
    counts_the_leap_day: ('2024-02-28 13:00:00+00')
    beyond_the_skew: ('2024-01-01 00:00:00+00'),('2024-03-01 12:05:01+00')

- id: naive
  promise: sla/naive-timestamps
  type: timestamp
  contract: 'slaProperties: [{property: latency, value: 4, unit: h, element: t.c}]'
  fails: servicelevel_freshness
  kept:
    utc: (now()-interval '1 hour')
    west: {rows: (now()-interval '11 hours'), column: {logicalType: timestamp, logicalTypeOptions: {defaultTimezone: Pacific/Honolulu}}}
    zoned_column_is_not_shifted:
      type: timestamptz
      rows: (now()-interval '1 hour')
      column: &tokyo {logicalType: timestamp, logicalTypeOptions: {defaultTimezone: Asia/Tokyo}}
  broken:
    utc_stale: (now()-interval '5 hours')
    east: {rows: (now()+interval '4 hours'), column: *tokyo}

- id: naive_in_summer
  promise: sla/naive-timestamps
  type: timestamp
  args: [--as-of, '2024-07-01T12:00:00Z']
  column: {logicalType: timestamp, logicalTypeOptions: {defaultTimezone: Europe/Berlin}}
  contract: 'slaProperties: [{property: latency, value: 1, unit: h, element: t.c}]'
  fails: servicelevel_freshness
  kept: ('2024-07-01 13:10:00')
  broken: ('2024-07-01 12:50:00')

- id: end_of_day
  promise: sla/dates
  type: date
  args: *noon
  contract: 'slaProperties: [{property: latency, value: 13, unit: h, element: t.c}]'
  fails: servicelevel_freshness
  undecided:
    yesterday: {rows: ('2024-02-29'), says: cannot show}
    today: ('2024-03-01')
  kept:
    a_day: {rows: ('2024-02-29'), contract: &fresh 'slaProperties: [{property: latency, value: 1, unit: d, element: t.c}]'}
    today_is_not_ahead: {rows: "('2024-01-01'),('2024-03-01')", contract: *fresh}
    retention: {rows: ('2024-02-29'), contract: &day 'slaProperties: [{property: retention, value: 1, unit: d, element: t.c}]'}
  broken:
    day_before: ('2024-02-28')
    tomorrow_is_ahead: {rows: "('2024-01-01'),('2024-03-02')", contract: *fresh}
    is_no_later: {rows: ('2024-02-29'), contract: 'slaProperties: [{property: latency, value: 11, unit: h, element: t.c}]'}
    retention_day_before: {rows: ('2024-02-28'), contract: *day, fails: servicelevel_retention}

- id: frequency
  promise: frequency
  type: timestamptz
  contract: 'slaProperties: [{property: frequency, value: 1, unit: d, element: t.c}]'
  expect: warned
  rows: (now()-interval '400 days')
  kept: (now()-interval '400 days'),(now()-interval '1 hour')
  warned:
    empty_table: {rows: null}
    future: (now()-interval '9 days'),(now()+interval '9 days')

- id: retention
  promise: retention
  type: timestamptz
  contract: "slaProperties: [{property: retention, value: '1', unit: y, element: t.c}]"
  fails: servicelevel_retention
  kept: (now()-interval '360 days'),(now()),(null)
  broken:
    quoted_number: (now()-interval '400 days')
    oldest_counts: (now()-interval '370 days'),(now()),(null)
    minus_infinity: ('-infinity'),(now())
    date: {type: date, rows: (current_date - 370)}
    iso_duration: {rows: (now()-interval '100 days'), contract: 'slaProperties: [{property: retention, value: P3M, element: t.c}]'}

- id: end_of_support
  promise: endOfSupport
  type: int
  warned:
    past: {contract: "slaProperties: [{property: endOfSupport, value: '2020-01-01T00:00:00Z'}]"}
    unquoted_date: {contract: 'slaProperties: [{property: endOfSupport, value: 2020-01-01}]'}
  kept:
    ahead: {contract: "slaProperties: [{property: endOfSupport, value: '2999-01-01T00:00:00Z'}]"}

- id: end_of_life
  promise: endOfLife
  type: int
  warned:
    past: {contract: "slaProperties: [{property: endOfLife, value: '2020-01-01T00:00:00Z'}]"}
    by_its_offset: {args: *noon, contract: "slaProperties: [{property: endOfLife, value: '2024-03-01T13:00:00+02:00'}]"}
  kept:
    ahead: {contract: "slaProperties: [{property: endOfLife, value: '2999-01-01'}]"}
    on_the_day: {args: *noon, contract: "slaProperties: [{property: endOfLife, value: '2024-03-01'}]"}
