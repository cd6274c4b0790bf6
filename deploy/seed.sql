-- For psql, which runs it when the first cell's volume is new.
\bind Acme 10000
\ir ../example/seed.sql
\bind Globex 1000
\ir ../example/seed.sql
analyze;
