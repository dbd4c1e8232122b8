SELECT l_shipmode, median(l_extendedprice), median(l_partkey) FROM lineitem GROUP BY 1
