-- Memory settings and one timeout that a role or a database has of its own. No other is read, as some hold secrets.
SELECT coalesce(json_agg(override), '[]') FROM (
  SELECT coalesce(rolname, '') AS role, coalesce(datname, '') AS database,
         split_part(item, '=', 1) AS name, split_part(item, '=', 2) AS value
    FROM (SELECT setrole, setdatabase, unnest(setconfig) AS item FROM pg_db_role_setting) items
    LEFT JOIN pg_roles r ON r.oid = setrole LEFT JOIN pg_database d ON d.oid = setdatabase
   WHERE split_part(item, '=', 1) IN ('work_mem', 'hash_mem_multiplier', 'temp_buffers', 'maintenance_work_mem',
                                      'idle_in_transaction_session_timeout')
) override
