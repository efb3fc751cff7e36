BEGIN;
SET LOCAL search_path = pg_catalog;
SET LOCAL lock_timeout = '2s';
SET LOCAL statement_timeout = 0;
DO $$
DECLARE
  block_size bigint := current_setting('block_size');
  -- In blocks, from the buffers that the server has now.
  room bigint := floor({share} * (SELECT setting::bigint FROM pg_settings WHERE name = 'shared_buffers'));
  installed_in name;
  relation record;
  blocks bigint;
  loaded bigint;
BEGIN
  BEGIN
    IF NOT EXISTS (SELECT 1 FROM pg_extension WHERE extname = 'pg_prewarm') THEN
      CREATE EXTENSION pg_prewarm SCHEMA pg_catalog;
    END IF;
  EXCEPTION WHEN OTHERS THEN
    RAISE NOTICE 'Nothing was loaded, as pg_prewarm could not be installed: %', SQLERRM
      USING HINT = 'Have an administrator run CREATE EXTENSION pg_prewarm on the primary, or let the load warm the cache.';
    RETURN;
  END;
  SELECT nspname INTO installed_in
    FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'pg_prewarm';
  FOR relation IN
{relations}
  LOOP
    EXIT WHEN room <= 0;
    BEGIN
      blocks := pg_relation_size(relation.oid) / block_size;
      CONTINUE WHEN coalesce(blocks, 0) = 0;
      -- Of one that does not fit, the end is loaded, where the newest rows usually are.
      EXECUTE format('SELECT %I.pg_prewarm($1, $2, $3, $4, $5)', installed_in) INTO loaded
        USING relation.oid::regclass, 'buffer'::text, 'main'::text, greatest(blocks - room, 0), blocks - 1;
      room := room - loaded;
      RAISE NOTICE 'Loaded % of %', pg_size_pretty(loaded * block_size), relation.oid::regclass;
    EXCEPTION WHEN OTHERS THEN
      RAISE NOTICE 'Skipped %: %', relation.oid::regclass, SQLERRM;
    END;
  END LOOP;
  IF loaded IS NULL THEN
    RAISE NOTICE 'Nothing was loaded in database %.', current_database();
  END IF;
END $$;
-- The pages stay in the cache. The extension, if it was installed above, does not.
ROLLBACK;
