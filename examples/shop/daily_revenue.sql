CREATE SCHEMA IF NOT EXISTS analytics;
DROP TABLE IF EXISTS analytics.daily_revenue;
CREATE TABLE analytics.daily_revenue AS
SELECT order_date, COUNT(*) AS orders_count, CAST(SUM(total_amount) AS numeric(12, 2)) AS revenue
FROM raw.orders
WHERE status = 'completed'
GROUP BY order_date;
