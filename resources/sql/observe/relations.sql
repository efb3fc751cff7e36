-- The names and counters of this database's busiest relations. It locks none of them.
SELECT json_build_object(
  'database', (SELECT oid::bigint FROM pg_database WHERE datname = current_database()),
  'databases', (SELECT json_object_agg(oid, datname) FROM pg_database),
  'all_reads', (SELECT sum(blks_read) FROM pg_stat_database),
  'relations', coalesce(json_agg(json_build_array(
    pg_relation_filenode(oid)::bigint, relnamespace::regnamespace::text || '.' || quote_ident(relname), relkind, relpages,
    fetched - pg_stat_get_blocks_hit(oid),
    CASE WHEN relkind IN ('r', 'm') THEN pg_stat_get_tuples_returned(oid) ELSE 0 END,
    greatest(reltuples::bigint, pg_stat_get_live_tuples(oid)), fetched)), '[]'),
  'seconds', extract(epoch FROM clock_timestamp() - statement_timestamp()))::text
FROM (
  SELECT oid, relnamespace, relname, relkind, relpages, reltuples, pg_stat_get_blocks_fetched(oid) AS fetched
  FROM pg_class
  WHERE relkind IN ('r', 'i', 't', 'm') AND relpersistence <> 't' AND NOT relisshared
    AND (oid >= 16384 OR relpages > 128)
  ORDER BY fetched DESC LIMIT 300) AS busiest
