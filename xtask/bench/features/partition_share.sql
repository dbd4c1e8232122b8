SELECT count(*) FROM (SELECT l_quantity, avg(l_quantity) OVER (PARTITION BY l_suppkey) AS usual FROM lineitem) t WHERE l_quantity > usual
