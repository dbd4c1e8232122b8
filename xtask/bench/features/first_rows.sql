SELECT l_orderkey, l_comment FROM lineitem LIMIT 10
