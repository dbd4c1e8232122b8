SELECT sum(total) FROM (SELECT sum(o_totalprice) OVER (PARTITION BY o_clerk ORDER BY o_orderkey ROWS BETWEEN 30 PRECEDING AND CURRENT ROW) AS total FROM orders) t
