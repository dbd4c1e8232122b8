SELECT l_returnflag, l_linestatus, l_shipmode, sum(l_quantity), count(*) FROM lineitem GROUP BY ROLLUP (l_returnflag, l_linestatus, l_shipmode)
