select
    product,
    sum(pieces) as pieces,
    cast(sum(cents) / 100 as numeric(10, 2)) as revenue
from {{ ref('sales') }}
group by product
