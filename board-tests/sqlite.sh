# shellcheck shell=sh
# Installs Debian's programs, and sets `work` to a command that keeps sqlite3 busy.
install_debian
cat >work.sql <<'SQL'
create table t as with recursive n(i) as (select 1 union all select i + 1 from n limit 12000)
select i, printf('%.200c', 'x') || hex(randomblob(40)) as text from n;
create index by_text on t(text);
select count(*), length(group_concat(text)) from t where text like '%AB%';
SQL
put work.sql
# shellcheck disable=SC2034 # for the test
work="sqlite3 :memory: '.read work.sql'"

# whole_stacks FILE: the percentage of folded stacks that are not cut.
whole_stacks() { awk '{ all += $NF } !/;\[cut\];/ { whole += $NF } END { print 100 * whole / all }' "$1"; }
