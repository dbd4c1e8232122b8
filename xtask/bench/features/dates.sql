SELECT date_trunc('month', l_shipdate)::DATE AS month, dayofweek(l_commitdate) AS day, count(*), max(date_diff('day', l_shipdate, l_receiptdate)) FROM lineitem GROUP BY 1, 2
