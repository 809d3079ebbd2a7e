BEGIN TRANSACTION;
CREATE TABLE checkouts (
        root text primary key, identity text not null, work text not null, stamp text not null
    );
INSERT INTO "checkouts" VALUES('/project','2580591','branch main','[(1798900508247339655, 21, 2646935), (1798900508331860030, 291, 2843116), None, None, None, (1798900508331860030, 4096, 2688187)]');
CREATE TABLE choices (folder text primary key, body text not null);
CREATE TABLE complete_reviews (
        fingerprint text primary key, run text not null references runs on delete cascade
    );
INSERT INTO "complete_reviews" VALUES('f808ab124f03b5f96bf2aaac8dfd44efa2c00d28707ae1c2ec894b7b51951750','4c1b319fda');
CREATE TABLE coverage (
        file text not null, setup text not null, snapshot text not null, body text not null,
        run text not null references runs on delete cascade, primary key (file, setup)
    );
INSERT INTO "coverage" VALUES('/project/ledger.py','d66b43a7f3b940b1b63e00c7494bf4ac261cc3e43dd551bec06082336b8a6be0','fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','{"spans":[[1,10]],"findings":["0a9a0537","97606cd8"]}','4c1b319fda');
CREATE TABLE events (
        run text not null references runs on delete cascade, body text not null
    );
INSERT INTO "events" VALUES('4c1b319fda','{"type":"status","status":"running"}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"attempt","index":0,"attempt":{"target":"ann","agent":"ann","role":"panelist","round":1,"status":"running","text":"","error":null,"failure":null,"waiting":null,"seconds":0.0,"usage":null,"stderr":"","exit_code":null,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"attempt","index":1,"attempt":{"target":"bob","agent":"bob","role":"panelist","round":1,"status":"running","text":"","error":null,"failure":null,"waiting":null,"seconds":0.0,"usage":null,"stderr":"","exit_code":null,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"text","index":0,"text":"{\"quote\": \"file = open(path)\", \"message\": \"The file handle is never closed.\"}\n{\"quote\": \"sum(amounts) / len(amounts)\", \"message\": \"Division by zero when amounts is empty.\", \"severity\": \"error\"}\n"}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"text","index":1,"text":"{\"quote\": \"open(path)\", \"message\": \"The file is never closed, so its handle leaks.\"}\n"}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"findings","total":2}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"attempt","index":0,"attempt":{"target":"ann","agent":"ann","role":"panelist","round":1,"status":"complete","text":"","error":null,"failure":null,"waiting":null,"seconds":0.069,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":"aa320d83ccb72af23da58a6ff6a54d7047ca16863d706789e6cda5a8a2265b9d","final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"attempt","index":1,"attempt":{"target":"bob","agent":"bob","role":"panelist","round":1,"status":"complete","text":"","error":null,"failure":null,"waiting":null,"seconds":0.069,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":"aa320d83ccb72af23da58a6ff6a54d7047ca16863d706789e6cda5a8a2265b9d","final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"attempt","index":2,"attempt":{"target":"ann","agent":"ann","role":"grouper","round":1,"status":"running","text":"","error":null,"failure":null,"waiting":null,"seconds":0.0,"usage":null,"stderr":"","exit_code":null,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"text","index":2,"text":"{\"groups\": [[1, 2]]}"}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"attempt","index":2,"attempt":{"target":"ann","agent":"ann","role":"grouper","round":1,"status":"complete","text":"","error":null,"failure":null,"waiting":null,"seconds":0.008,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"findings","total":2}');
INSERT INTO "events" VALUES('4c1b319fda','{"type":"status","status":"complete"}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"status","status":"running"}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"attempt","index":0,"attempt":{"target":"ann","agent":"ann","role":"panelist","round":1,"status":"running","text":"","error":null,"failure":null,"waiting":null,"seconds":0.0,"usage":null,"stderr":"","exit_code":null,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"attempt","index":1,"attempt":{"target":"bob","agent":"bob","role":"panelist","round":1,"status":"running","text":"","error":null,"failure":null,"waiting":null,"seconds":0.0,"usage":null,"stderr":"","exit_code":null,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"text","index":0,"text":"## Answer\nUse a with block.\n\n## Consensus\n- The handle leaks.\n\n## Disagreements\n- Panelist A and Panelist B differ on the encoding.\n\n## Blind spots\n- Nobody handled a missing file.\n"}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"text","index":1,"text":"## Answer\nUse a with block.\n\n## Consensus\n- The handle leaks.\n\n## Disagreements\n- Panelist A and Panelist B differ on the encoding.\n\n## Blind spots\n- Nobody handled a missing file.\n"}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"attempt","index":0,"attempt":{"target":"ann","agent":"ann","role":"panelist","round":1,"status":"complete","text":"","error":null,"failure":null,"waiting":null,"seconds":0.117,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"attempt","index":1,"attempt":{"target":"bob","agent":"bob","role":"panelist","round":1,"status":"complete","text":"","error":null,"failure":null,"waiting":null,"seconds":0.126,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"attempt","index":2,"attempt":{"target":"ann","agent":"ann","role":"judge","round":1,"status":"running","text":"","error":null,"failure":null,"waiting":null,"seconds":0.0,"usage":null,"stderr":"","exit_code":null,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"text","index":2,"text":"## Answer\nUse a with block.\n\n## Consensus\n- The handle leaks.\n\n## Disagreements\n- Panelist A and Panelist B differ on the encoding.\n\n## Blind spots\n- Nobody handled a missing file.\n"}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"attempt","index":2,"attempt":{"target":"ann","agent":"ann","role":"judge","round":1,"status":"complete","text":"","error":null,"failure":null,"waiting":null,"seconds":0.007,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":null,"final_from":0,"reused":false}}');
INSERT INTO "events" VALUES('37b17ba794','{"type":"status","status":"complete"}');
CREATE TABLE findings (
        file text not null, work text not null, id text not null, run text not null,
        state text not null, snapshot text not null, weight text, cause text, head text,
        updated real not null, body text not null, primary key (file, work, id)
    );
INSERT INTO "findings" VALUES('/project/ledger.py','branch main','0a9a0537','4c1b319fda','open','fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','[0, -2, -2, 1]',NULL,'a450da6101621d24477a7de75e15be0fd3537812',1.79890051144894433021e+09,'{"id":"0a9a0537","path":"ledger.py","start_line":5,"end_line":5,"start_column":12,"end_column":22,"severity":"warning","message":"The file is never closed, so its handle leaks.","votes":2,"vendors":2,"sources":["ann","bob"],"quote":"open(path)","replacement":null,"opinions":[{"reviewer":"bob","severity":"warning","message":"The file is never closed, so its handle leaks.","path":null,"line":5,"preexisting":false},{"reviewer":"ann","severity":"warning","message":"The file handle is never closed.","path":null,"line":5,"preexisting":false}],"status":"new","demoted":false,"verifier":null,"refuted":null,"dismissal":null,"preexisting":false,"settled":true,"proof":null}');
INSERT INTO "findings" VALUES('/project/ledger.py','branch main','97606cd8','4c1b319fda','dismissed','fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','[0, -1, -1, 0]',NULL,'a450da6101621d24477a7de75e15be0fd3537812',1.79890051152677631378e+09,'{"id":"97606cd8","path":"ledger.py","start_line":10,"end_line":10,"start_column":12,"end_column":39,"severity":"error","message":"Division by zero when amounts is empty.","votes":1,"vendors":1,"sources":["ann"],"quote":"sum(amounts) / len(amounts)","replacement":null,"opinions":[{"reviewer":"ann","severity":"error","message":"Division by zero when amounts is empty.","path":null,"line":10,"preexisting":false}],"status":"dismissed","demoted":true,"verifier":null,"refuted":null,"dismissal":"Never empty.","preexisting":false,"settled":true,"proof":null}');
CREATE TABLE hovers (
        run text primary key references runs on delete cascade, file text not null,
        snapshot text not null, body text not null
    );
INSERT INTO "hovers" VALUES('37b17ba794','/project/ledger.py','fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','{"region":[4,0,4,22],"code":"file=open(path)","markdown":"**Parley:** Why?\n\nUse a with block.\n\n#### Where the panel agreed\n\n- The handle leaks.\n\n#### Where it disagreed\n\n- ann and bob differ on the encoding.\n\n#### What it missed\n\n- Nobody handled a missing file.\n\n*Fused from ann, bob by ann.*\n\n[Full report](file:///home/parley/reports/fuse-37b17ba794.md)"}');
CREATE TABLE quota (
        agent text not null, model text not null, resets_at real not null,
        is_on_default integer not null, is_credit integer not null, primary key (agent, model)
    );
CREATE TABLE quota_shares (
        agent text not null, name text not null, percent real not null, resets_at real not null,
        primary key (agent, name)
    );
CREATE TABLE runs (
        id text primary key, folder text not null, started real not null,
        summary text not null, request text not null, result text not null,
        cancel_requested integer not null default 0
    );
INSERT INTO "runs" VALUES('4c1b319fda','/project',1.79890051126347899441e+09,'{"run":"4c1b319fda","kind":"review","title":"ledger.py","folder":"/project","status":"complete","started":1798900511.263479,"seconds":0.186}','{"buffers":{},"timeout":null,"context_from":null,"max_context":12000,"kind":"review","selections":[{"path":"/project/ledger.py","start_line":null,"end_line":null,"excerpt":null}],"scope":null,"base":null,"commit":null,"diff":null,"pr":null,"since":null,"intent":"Déjà vu.","panel":null,"author":null,"focus":null,"fresh":false,"verify":false,"prove":false,"prover":null,"line_of_work":null,"kept":[],"openers":["ledger.py"]}','{"run":"4c1b319fda","kind":"review","title":"ledger.py","folder":"/project","status":"complete","started":1798900511.263479,"seconds":0.186,"cwd":"/project","panel":["ann","bob"],"expected":2,"notes":[],"attempts":[{"target":"ann","agent":"ann","role":"panelist","round":1,"status":"complete","text":"{\"quote\": \"file = open(path)\", \"message\": \"The file handle is never closed.\"}\n{\"quote\": \"sum(amounts) / len(amounts)\", \"message\": \"Division by zero when amounts is empty.\", \"severity\": \"error\"}\n","error":null,"failure":null,"waiting":null,"seconds":0.069,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":"aa320d83ccb72af23da58a6ff6a54d7047ca16863d706789e6cda5a8a2265b9d","final_from":0,"reused":false},{"target":"bob","agent":"bob","role":"panelist","round":1,"status":"complete","text":"{\"quote\": \"open(path)\", \"message\": \"The file is never closed, so its handle leaks.\"}\n","error":null,"failure":null,"waiting":null,"seconds":0.069,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":"aa320d83ccb72af23da58a6ff6a54d7047ca16863d706789e6cda5a8a2265b9d","final_from":0,"reused":false},{"target":"ann","agent":"ann","role":"grouper","round":1,"status":"complete","text":"{\"groups\": [[1, 2]]}","error":null,"failure":null,"waiting":null,"seconds":0.008,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":null,"final_from":0,"reused":false}],"is_saved":true,"findings":[{"id":"0a9a0537","path":"ledger.py","start_line":5,"end_line":5,"start_column":12,"end_column":22,"severity":"warning","message":"The file is never closed, so its handle leaks.","votes":2,"vendors":2,"sources":["ann","bob"],"quote":"open(path)","replacement":null,"opinions":[{"reviewer":"bob","severity":"warning","message":"The file is never closed, so its handle leaks.","path":null,"line":5,"preexisting":false},{"reviewer":"ann","severity":"warning","message":"The file handle is never closed.","path":null,"line":5,"preexisting":false}],"status":"new","demoted":false,"verifier":null,"refuted":null,"dismissal":null,"preexisting":false,"settled":true,"proof":null},{"id":"97606cd8","path":"ledger.py","start_line":10,"end_line":10,"start_column":12,"end_column":39,"severity":"error","message":"Division by zero when amounts is empty.","votes":1,"vendors":1,"sources":["ann"],"quote":"sum(amounts) / len(amounts)","replacement":null,"opinions":[{"reviewer":"ann","severity":"error","message":"Division by zero when amounts is empty.","path":null,"line":10,"preexisting":false}],"status":"new","demoted":true,"verifier":null,"refuted":null,"dismissal":null,"preexisting":false,"settled":true,"proof":null}],"line_of_work":"branch main","base":null,"commit":null,"pull_request":null,"hidden":0,"grouping":"settled","closing_words":[],"fell_back":false,"reused":null,"fixed":[],"dismissed":[],"reviewed":[{"path":"ledger.py","lines":[[1,10]],"by":["ann","bob"]}],"skipped":[]}',0);
INSERT INTO "runs" VALUES('37b17ba794','/project',1.7989005118457767964e+09,'{"run":"37b17ba794","kind":"fuse","title":"Why?","folder":"/project","status":"complete","started":1798900511.8457768,"seconds":0.147}','{"buffers":{"/project/ledger.py":"import json\n\n\ndef load(path):\n    file = open(path)\n    return json.load(file)\n\n\ndef average(amounts):\n    return sum(amounts) / len(amounts)\n"},"timeout":null,"context_from":null,"max_context":12000,"prompt":"Why?","selection":{"path":"/project/ledger.py","start_line":5,"end_line":5,"excerpt":null},"earlier":[],"pull_request":null,"kind":"fuse","panel":null,"judge":null,"judge_model":null,"rounds":1,"kept":{},"kept_verdict":null}','{"run":"37b17ba794","kind":"fuse","title":"Why?","folder":"/project","status":"complete","started":1798900511.8457768,"seconds":0.147,"cwd":"/project","panel":["ann","bob"],"expected":2,"notes":[],"attempts":[{"target":"ann","agent":"ann","role":"panelist","round":1,"status":"complete","text":"## Answer\nUse a with block.\n\n## Consensus\n- The handle leaks.\n\n## Disagreements\n- Panelist A and Panelist B differ on the encoding.\n\n## Blind spots\n- Nobody handled a missing file.\n","error":null,"failure":null,"waiting":null,"seconds":0.117,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":null,"final_from":0,"reused":false},{"target":"bob","agent":"bob","role":"panelist","round":1,"status":"complete","text":"## Answer\nUse a with block.\n\n## Consensus\n- The handle leaks.\n\n## Disagreements\n- Panelist A and Panelist B differ on the encoding.\n\n## Blind spots\n- Nobody handled a missing file.\n","error":null,"failure":null,"waiting":null,"seconds":0.126,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":null,"final_from":0,"reused":false},{"target":"ann","agent":"ann","role":"judge","round":1,"status":"complete","text":"## Answer\nUse a with block.\n\n## Consensus\n- The handle leaks.\n\n## Disagreements\n- Panelist A and Panelist B differ on the encoding.\n\n## Blind spots\n- Nobody handled a missing file.\n","error":null,"failure":null,"waiting":null,"seconds":0.007,"usage":null,"stderr":"","exit_code":0,"signal":null,"about":null,"final_from":0,"reused":false}],"is_saved":true,"answer":"Use a with block.","judge":"ann","heard":["ann","bob"],"left_out":[],"rounds":1,"consensus":["The handle leaks."],"disagreements":["ann and bob differ on the encoding."],"blind_spots":["Nobody handled a missing file."]}',0);
CREATE TABLE snapshots (digest text primary key, text text not null);
INSERT INTO "snapshots" VALUES('fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','import json


def load(path):
    file = open(path)
    return json.load(file)


def average(amounts):
    return sum(amounts) / len(amounts)
');
CREATE TABLE steering (run text not null references runs on delete cascade, text text not null);
CREATE INDEX runs_by_folder on runs (folder, started);
CREATE INDEX events_by_run on events (run);
CREATE INDEX findings_with_a_cause on findings (file) where cause is not null;
COMMIT;
PRAGMA user_version = 2;
