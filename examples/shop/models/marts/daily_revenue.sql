select
    order_date,
    count(*) as orders_count,
    cast(sum(total_amount) as numeric(12, 2)) as revenue
from {{ ref('stg_orders') }}
where status = 'completed'
group by order_date
