SELECT sum((SELECT count(*) FROM orders x WHERE x.o_custkey = o.o_custkey AND x.o_orderdate < o.o_orderdate)) FROM orders o
