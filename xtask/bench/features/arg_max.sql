SELECT sum(last_order) FROM (SELECT arg_max(o_orderkey, o_orderkey * 2) AS last_order FROM orders GROUP BY o_custkey) t
