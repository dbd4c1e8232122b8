SELECT upper(substr(o_comment, 1, 2)) AS start, count(*), max(length(replace(o_comment, 'the', ''))), min(split_part(o_comment, ' ', 2) || o_orderstatus) FROM orders GROUP BY 1
