DO $$
DECLARE problem text;
BEGIN
  -- Only a superuser may read the files.
  IF current_setting('is_superuser') = 'on' THEN
    SELECT string_agg(format('ALTER SYSTEM has set %s to %s.', plan.name, setting), ' ') INTO problem
      FROM (VALUES {rows}) AS plan (name, planned) JOIN pg_file_settings AS file ON lower(file.name) = plan.name
     WHERE sourcefile LIKE '%postgresql.auto.conf' AND setting <> planned;
  END IF;
  IF problem IS NOT NULL THEN
    RAISE EXCEPTION 'STOP: the next reload or restart will replace a planned value. %', problem;
  END IF;
END $$;
