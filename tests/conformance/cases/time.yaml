# The time column, the time of availability and volume. The clock is noon on Friday 2024-03-01, which is
# before any table here was written, so no store's own time can settle a case.

- id: by_date_key
  promise: time-column
  type: date
  args: &noon [--as-of, '2024-03-01T12:00:00Z']
  column: {physicalType: DATE, primaryKey: true}
  contract: &daily "slaProperties: [{property: freshness, value: '24', unit: h}]"
  fails: servicelevel_freshness
  kept: ('2024-03-01')
  broken: ('2022-05-01')

- id: by_partition
  promise: time-column
  args: *noon
  sql: create table t(d date, other date)
  table: {properties: [{name: d, logicalType: date, partitioned: true}, {name: other, logicalType: date}]}
  contract: *daily
  fails: servicelevel_freshness
  kept: ('2024-02-29', '2023-01-01')
  broken:
    stale: ('2023-01-01', '2024-03-01')
    element_names_the_table:
      rows: ('2023-01-01', '2024-03-01')
      contract: 'slaProperties: [{property: latency, value: 1, unit: d, element: t}]'
    before_the_key:
      rows: ('2023-01-01', '2024-03-01')
      table: {properties: [{name: d, logicalType: date, partitioned: true}, {name: other, logicalType: date, primaryKey: true}]}
    retention:
      rows: ('2023-01-01', '2024-03-01')
      contract: 'slaProperties: [{property: retention, value: 1, unit: y}]'
      fails: servicelevel_retention
  warned:
    frequency: {rows: "('2023-01-01', '2024-03-01')", contract: 'slaProperties: [{property: frequency, value: 1, unit: d}]'}

- id: by_latency_s_element
  promise: time-column
  args: *noon
  sql: create table t(d date, other date)
  table: {properties: [{name: d, logicalType: date, partitioned: true}, {name: other, logicalType: date}]}
  contract: |
    slaProperties:
    - {property: latency, value: 30, unit: d, element: t.other}
    - {property: frequency, value: 1, unit: d}
  kept: ('2023-01-01', '2024-03-01')
  warned: ('2024-03-01', '2024-02-20')

- id: by_part_of_key
  promise: time-column
  args: *noon
  sql: create table t(shop int, d date)
  table: {properties: [{name: shop, logicalType: integer, primaryKey: true}, {name: d, logicalType: date, primaryKey: true}]}
  contract: *daily
  fails: servicelevel_freshness
  kept: (1, '2024-02-29'),(2, '2023-01-01')
  broken: (1, '2024-02-27')

- id: each_table_is_fresh
  promise: time-column
  args: *noon
  contract: |
    schema:
    - {name: t, properties: [{name: d, logicalType: date, partitioned: true}]}
    - {name: u, properties: [{name: d, logicalType: date, partitioned: true}]}
    slaProperties: [{property: latency, value: 1, unit: d}]
  fails: servicelevel_freshness
  kept: create table t as select date '2024-03-01' as d; create table u as select date '2024-02-29' as d
  broken: create table t as select date '2024-03-01' as d; create table u as select date '2024-02-01' as d

- id: not_guessed
  promise: time-column/none
  args: *noon
  sql: create table t(id int, a date, b date)
  contract: *daily
  says: has no time column
  undecided:
    birth_date:
      rows: (1, '1980-01-01', null)
      table: {properties: [{name: id, primaryKey: true}, {name: a, logicalType: date}, {name: b}]}
    two_dates_in_key:
      rows: (1, '2024-03-01', '2024-03-01')
      table: {properties: [{name: id}, {name: a, logicalType: date, primaryKey: true}, {name: b, logicalType: date, primaryKey: true}]}

- id: by_load_id
  promise: time-column/load-id
  args: *noon
  sql: create table t(c int, _dlt_load_id text)
  table: {properties: [{name: c}, {name: _dlt_load_id, logicalType: string}]}
  contract: 'slaProperties: [{property: latency, value: 2, unit: h}]'
  fails: servicelevel_freshness
  kept: (1, '1709000000.123456'),(2, '1709290800.5')
  broken: (1, '1709000000.123456'),(2, '1709287199.5')

- id: available
  promise: timeOfAvailability
  args: *noon
  type: timestamp
  column: {logicalType: timestamp}
  contract: "slaProperties: [{property: timeOfAvailability, value: '06:00', element: t.c}]"
  fails: servicelevel_time_of_availability
  kept:
    in_time: ('2024-03-01 05:00:00')
    not_due_yet: {rows: ('2024-02-29 05:00:00'), args: &early [--as-of, '2024-03-01T05:59:00Z']}
    date: {type: date, rows: ('2024-03-01'), column: &date {logicalType: date}}
    not_due_further_west:
      rows: ('2024-02-29 12:00:00')
      contract: "slaProperties: [{property: timeOfAvailability, value: '06:00-08:00', element: t.c}]"
    weekly:
      rows: ('2024-02-26 05:00:00')
      contract: |
        slaProperties:
        - {property: timeOfAvailability, value: '06:00', element: t.c}
        - {property: frequency, value: 1, unit: w, element: t.c}
  broken:
    days_ago: ('2024-02-27 05:00:00')
    last_night: ('2024-02-29 23:59:59')
    yesterday_s_is_still_due: {rows: ('2024-02-28 05:00:00'), args: *early}
    old_date: {type: date, rows: ('2024-02-29'), column: *date}
    only_ahead: ('2024-02-27 05:00:00'),('2024-03-01 20:00:00')
    empty_table: {}
  undecided:
    no_time_of_day:
      rows: ('2024-03-01 05:00:00')
      contract: "slaProperties: [{property: timeOfAvailability, value: before breakfast, element: t.c}]"

- id: volume
  promise: volume
  args: *noon
  table: &by_day
    properties: [{name: d, logicalType: date, partitioned: true}]
    quality: [{type: custom, engine: troth, implementation: {volume: day, within: 50%}}]
  fails: volume
  kept:
    usual: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(1, 30) a(i), generate_series(1, 10) b(j) where j <= 10 - i % 3
    on_the_bound: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(1, 30) a(i), generate_series(1, 4) b(j) where i > 1 or j <= 2
    quiet_weekday: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(1, 30) a(i), generate_series(1, 5) b(j) where i % 7 <> 1 or j = 1
    usually_none: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(1, 30) a(i) where i % 7 <> 1
    one_odd_week: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(1, 30) a(i), generate_series(1, 30) b(j) where i = 8 or j <= 2
    today_is_not_complete: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(0, 30) a(i), generate_series(1, 5) b(j) where i > 0 or j = 1
  broken:
    dropped: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(1, 30) a(i), generate_series(1, 5) b(j) where i > 1 or j <= 2
    doubled: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(1, 30) a(i), generate_series(1, 4) b(j) where i = 1 or j <= 2
    day_with_no_rows: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(2, 30) a(i)
    three_like_days: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(2, 22) a(i)
    dead_until_none_is_usual: create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(23, 60) a(i)
    long_dead: create table t as select date '2023-03-01' - cast(i as int) as d from generate_series(1, 30) a(i)
  warned:
    too_early: {sql: "create table t as select date '2024-03-01' - cast(i as int) as d from generate_series(2, 21) a(i)", says: too early}
    empty_table: create table t(d date)

- id: volume_by_hour
  promise: volume
  args: [--as-of, '2024-03-01T12:30:00Z']
  column:
    logicalType: timestamp
    quality: [{type: custom, engine: troth, implementation: {volume: hour}}]
  fails: volume
  kept: create table t as select timestamp '2024-03-01 11:10:00' - i * interval '1 day' as c from generate_series(0, 7) a(i)
  broken: create table t as select timestamp '2024-03-01 11:10:00' - i * interval '1 day' as c from generate_series(1, 7) a(i) union all select timestamp '2024-03-01 12:00:00'

- id: volume_by_week
  promise: volume
  args: *noon
  column:
    logicalType: date
    quality: [{type: custom, engine: troth, implementation: {volume: week, within: 20%}}]
  fails: volume
  kept: create table t as select date '2024-02-25' - cast(i as int) as c from generate_series(1, 40) a(i)
  broken: create table t as select date '2024-02-25' - cast(i as int) as c from generate_series(2, 40) a(i)
