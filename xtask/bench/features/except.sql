SELECT count(*) FROM (SELECT l_partkey, l_suppkey FROM lineitem EXCEPT SELECT ps_partkey, ps_suppkey FROM partsupp WHERE ps_availqty > 500) t
