-- The shop's own tables. Dates are relative to today, so the data is always fresh.
CREATE SCHEMA IF NOT EXISTS raw;
DROP TABLE IF EXISTS raw.orders CASCADE;
DROP TABLE IF EXISTS raw.customers CASCADE;

CREATE TABLE raw.customers (customer_id integer, email text, country text);
INSERT INTO raw.customers VALUES
    (1, 'customer1@example.com', 'NO'),
    (2, 'customer2@example.com', 'PT'),
    (3, 'customer3@example.org', 'JP'),
    (4, 'customer4@example.net', NULL);

CREATE TABLE raw.orders (
    order_id integer, customer_id integer, order_date date, status text, total_amount numeric(10, 2)
);
INSERT INTO raw.orders VALUES
    (1, 1, current_date - 3, 'completed', 120.00),
    (2, 2, current_date - 3, 'cancelled', 35.50),
    (3, 3, current_date - 2, 'completed', 64.90),
    (4, 1, current_date - 2, 'completed', 18.00),
    (5, 4, current_date - 1, 'completed', 240.25),
    (6, 2, current_date, 'completed', 99.99),
    (7, 3, current_date, 'pending', 12.00);
