-- Its keys were made for this test, and protect nothing.
CREATE TABLE facts (name text primary key, value not null);
CREATE TABLE rooms (id text primary key, name text not null unique, body text not null);
CREATE TABLE invites (secret text primary key, room text not null, open integer not null);
CREATE TABLE members (
            room text not null, id text not null, state text not null, secret text,
            primary key (room, id)
        );
CREATE TABLE peers (id text primary key, name text not null);
CREATE TABLE messages (
            number integer primary key, room text not null, seq integer not null,
            sender text not null, id text not null, kind text not null, letter text not null,
            read integer not null, unique (room, sender, id)
        );
CREATE INDEX unread on messages (number) where not read;
CREATE VIRTUAL TABLE memory using fts5 (text, tokenize = 'porter unicode61');
CREATE TABLE jobs_run (room text not null, at real not null);
INSERT INTO facts VALUES ('seed', '9e87823f73c9f3b0ecdcc0b8cdb0ca6448c011173e42b493e975cc2b0fbcdb31');
INSERT INTO facts VALUES ('name', 'alice');
INSERT INTO rooms VALUES ('8cc87402923ab01fa76accc15db12036', 'team', '{"id":"8cc87402923ab01fa76accc15db12036","name":"team","hub":"wss://hub.invalid","owner":"8cca9fca9f2be9b580c3d39e097e21e2c36ec5a53654326641936132c73ec6d6","state":"member","closed":false,"secret":null,"grant":{"salt":"80da043b76bc5d3a3d0807faeb00b76f","kind":"channel","keys":["_oYvw8ofQ1sNcHtjI9rM3RwW4n53yljMYTYjSoUQ2M0=","33qkqPuCzKMmkOrbtXSB_um37LW2Fjhs7NyYJK2f5Mg="],"names":{"8cca9fca9f2be9b580c3d39e097e21e2c36ec5a53654326641936132c73ec6d6":"alice","d1f98e6de73ab3ff9246cd1b8bb1dab6ef68814b88ac74a69f37bd458c475994":"bob"}},"seen":{"seq":3,"revision":7},"floor":1,"exposed":-1}');
INSERT INTO rooms VALUES ('4745955c1a6d4b8f03d97d40eb08e96a', 'review', '{"id":"4745955c1a6d4b8f03d97d40eb08e96a","name":"review","hub":"wss://hub.invalid","owner":"8cca9fca9f2be9b580c3d39e097e21e2c36ec5a53654326641936132c73ec6d6","state":"member","closed":false,"secret":null,"grant":{"salt":"74d1a2cabf3844f5583973f7459c4fee","kind":"queue","keys":["thnW1rI1VCrNQDNs-aHFWWDjIB8Yl6NjQQQuHR5GXbw="],"names":{"8cca9fca9f2be9b580c3d39e097e21e2c36ec5a53654326641936132c73ec6d6":"alice"}},"seen":{"seq":1,"revision":1},"floor":0,"exposed":-1}');
INSERT INTO invites VALUES ('f6ebffcb3c2a1b24b388d7ab9a70879f', '8cc87402923ab01fa76accc15db12036', 0);
INSERT INTO invites VALUES ('3ef4ea57fc84cd1a4274c42349906d3c', '4745955c1a6d4b8f03d97d40eb08e96a', 0);
INSERT INTO members VALUES ('8cc87402923ab01fa76accc15db12036', 'd1f98e6de73ab3ff9246cd1b8bb1dab6ef68814b88ac74a69f37bd458c475994', 'member', NULL);
INSERT INTO members VALUES ('8cc87402923ab01fa76accc15db12036', 'fb093a6fa5a429c153b70f55baeb5f779d6eb8c1a4c0812e92422646693aeb22', 'refused', NULL);
INSERT INTO members VALUES ('8cc87402923ab01fa76accc15db12036', '4422cecc119241ead48fba629769b6c5aa00931b09c76af9d8524d6424d4cd1e', 'pending', 'f6ebffcb3c2a1b24b388d7ab9a70879f');
INSERT INTO peers VALUES ('fb093a6fa5a429c153b70f55baeb5f779d6eb8c1a4c0812e92422646693aeb22', 'eve');
INSERT INTO peers VALUES ('4422cecc119241ead48fba629769b6c5aa00931b09c76af9d8524d6424d4cd1e', 'carol');
INSERT INTO peers VALUES ('d1f98e6de73ab3ff9246cd1b8bb1dab6ef68814b88ac74a69f37bd458c475994', 'bob');
INSERT INTO peers VALUES ('8cca9fca9f2be9b580c3d39e097e21e2c36ec5a53654326641936132c73ec6d6', 'alice');
INSERT INTO messages VALUES (1, '8cc87402923ab01fa76accc15db12036', 1, '8cca9fca9f2be9b580c3d39e097e21e2c36ec5a53654326641936132c73ec6d6', '3eb9d062e1bdfe79f6b369b422e33a8d', 'context', '{"kind":"context","text":"The recap.","name":"alice","at":1798870302,"to":null,"bundle":null,"answers":null,"failed":false}', 1);
INSERT INTO messages VALUES (2, '8cc87402923ab01fa76accc15db12036', 2, '8cca9fca9f2be9b580c3d39e097e21e2c36ec5a53654326641936132c73ec6d6', 'a91b44d31454efb6864410480dbe952c', 'notice', '{"kind":"notice","text":"''eve'' (fb093a6fa5a429c1) was removed from team.","name":"alice","at":1798870302,"to":null,"bundle":null,"answers":null,"failed":false}', 1);
INSERT INTO messages VALUES (3, '8cc87402923ab01fa76accc15db12036', 3, 'd1f98e6de73ab3ff9246cd1b8bb1dab6ef68814b88ac74a69f37bd458c475994', '7e9dae5abf7c1b291fac8351de061777', 'memory', '{"kind":"memory","text":"Deploys are blue-green.","name":"bob","at":1798870302,"to":null,"bundle":null,"answers":null,"failed":false}', 1);
INSERT INTO messages VALUES (4, '4745955c1a6d4b8f03d97d40eb08e96a', 1, '8cca9fca9f2be9b580c3d39e097e21e2c36ec5a53654326641936132c73ec6d6', '2db348b25c61622c6455d640a1885af5', 'job', '{"kind":"job","text":"A job.","name":"alice","at":1798870302,"to":null,"bundle":null,"answers":null,"failed":false}', 1);
INSERT INTO memory (rowid, text) VALUES (3, 'Deploys are blue-green.');
PRAGMA user_version = 1;
