INSERT INTO "coverage" VALUES('FILE','f28773848c4793c285c22cd3c54acd3e050615c87974b7a1bfea6ba3bf9c701a','fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','{"spans":[[1,10]],"findings":["bd41ee51","97606cd8"]}','1b598073c0');
INSERT INTO "findings" VALUES('FILE','bd41ee51','1b598073c0','open','fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','{"id":"bd41ee51","path":"ledger.py","start_line":5,"end_line":5,"start_column":5,"end_column":22,"severity":"warning","message":"The file is never closed, so its handle leaks.","votes":2,"sources":["ann","bob"],"quote":"file = open(path)","replacement":"file = closing(open(path))","opinions":[{"reviewer":"bob","severity":"warning","message":"The file is never closed, so its handle leaks."},{"reviewer":"ann","severity":"warning","message":"The file handle is never closed."}],"status":"new","demoted":false,"verifier":null,"refuted":null,"dismissal":null}');
INSERT INTO "findings" VALUES('FILE','97606cd8','1b598073c0','dismissed','fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','{"id":"97606cd8","path":"ledger.py","start_line":10,"end_line":10,"start_column":12,"end_column":39,"severity":"error","message":"Division by zero when amounts is empty.","votes":1,"sources":["ann"],"quote":"sum(amounts) / len(amounts)","replacement":null,"opinions":[{"reviewer":"ann","severity":"error","message":"Division by zero when amounts is empty."}],"status":"dismissed","demoted":true,"verifier":null,"refuted":null,"dismissal":"Never empty."}');
INSERT INTO "snapshots" VALUES('fde11a960a9808510a2cd4e1f0cd9608d54d909d01fcc18154fb45dce91e91fd','import json


def load(path):
    file = open(path)
    return json.load(file)


def average(amounts):
    return sum(amounts) / len(amounts)
');
