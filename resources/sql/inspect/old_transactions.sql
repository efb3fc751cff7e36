-- A client's oldest open transaction, the one that has been idle for longest, and the oldest prepared one.
-- A plain role sees only its own sessions' times.
WITH clients AS (
  SELECT pid, usename, application_name, xact_start, state, state_change,
         backend_start IS NULL OR state = 'disabled' AS hidden
    FROM pg_stat_activity
   WHERE datname IS NOT NULL AND usename IS NOT NULL AND (client_port IS NOT NULL OR backend_start IS NULL)
     AND coalesce(application_name, '') NOT LIKE 'pgcaliper%'
     AND pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_replication)
)
SELECT json_build_object(
  'hidden', EXISTS (SELECT 1 FROM clients WHERE hidden),
  'oldest', (SELECT json_build_object('pid', pid, 'role', usename, 'application', application_name,
                                      'seconds', extract(epoch FROM now() - xact_start))
               FROM clients WHERE xact_start IS NOT NULL ORDER BY xact_start LIMIT 1),
  'idle', (SELECT json_build_object('pid', pid, 'role', usename, 'application', application_name,
                                    'seconds', extract(epoch FROM now() - state_change))
             FROM clients WHERE state = 'idle in transaction' ORDER BY state_change LIMIT 1),
  'prepared_seconds', (SELECT extract(epoch FROM now() - min(prepared)) FROM pg_prepared_xacts))
