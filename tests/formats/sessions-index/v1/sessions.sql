create table sessions (
    number integer primary key autoincrement,
    shelf text not null, key blob not null, folder blob not null,
    updated_ns integer, revision integer, id text, cwd text, title text, branch text, size integer,
    problem text, messages integer, searched integer, searched_mark text not null default '',
    unique (shelf, key)
);
create index sessions_by_folder on sessions (shelf, folder, key);
create virtual table words using fts5 (
    text, tokenize = 'unicode61 remove_diacritics 2', columnsize = 0
);
pragma user_version = 1;
insert into sessions values (
    1, 'ClaudeStore:{store}', cast('{file}' as blob), cast('{folder}' as blob),
    1780000000000000000, 9, 'c1a0', '{folder}', 'Fix the rate limiter', 'main', 9,
    null, 4, 1, '9:0'
);
insert into words (rowid, text) values
    (16777216, 'Fix the rate limiter'), (16777217, 'The bucket leaks in the café.');
