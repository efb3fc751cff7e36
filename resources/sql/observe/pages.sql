-- Up to 32,768 of the cached pages, chosen by a hash so that every reading follows the same ones.
-- A page is (block * 4 + fork) * 8 + usage count, listed under its database and file. Free buffers are listed under 0/0.
-- The count of allocations starts again with a restart, a crash or a reset of the statistics.
SELECT json_build_object(
  'started_at', extract(epoch FROM greatest(pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time())),
  'buffers', buffers,
  'one_in', one_in,
  'allocated', pg_stat_get_buf_alloc(),
  'clock', extract(epoch FROM statement_timestamp()),
  'files', (
    SELECT json_object_agg(coalesce(reldatabase, 0) || '/' || coalesce(relfilenode, 0), pages)
    FROM (SELECT reldatabase, relfilenode,
                 array_agg(coalesce((relblocknumber * 4 + relforknumber) * 8 + usagecount, 0)) AS pages
          FROM $schema.pg_buffercache
          WHERE coalesce(hashint8(relblocknumber + relfilenode::bigint * 1000003), bufferid) & (one_in - 1) = 0
          GROUP BY reldatabase, relfilenode) AS files),
  'seconds', extract(epoch FROM clock_timestamp() - statement_timestamp()))::text
FROM (
  -- The view first makes a row of every buffer. With less work_mem those would go to a temporary file.
  SELECT buffers, (2 ^ greatest(ceil(log(2, buffers / 32768.0)), 0))::int AS one_in,
         set_config('work_mem', (buffers / 8 + 4096)::text, true)
  FROM (SELECT pg_size_bytes(current_setting('shared_buffers')) / current_setting('block_size')::int AS buffers) AS setting
  OFFSET 0) AS cache
