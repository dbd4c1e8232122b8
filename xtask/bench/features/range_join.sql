SELECT count(*) FROM orders JOIN (SELECT s_suppkey * 50 AS low FROM supplier) s ON o_totalprice >= low AND o_totalprice < low + 10
