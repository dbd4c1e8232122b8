SELECT count(*), count(DISTINCT regexp_extract(o_comment, '([a-z]+)ly ', 1)) FROM orders WHERE regexp_matches(o_comment, 'ly [a-f]')
