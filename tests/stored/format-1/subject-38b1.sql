-- {"kind":"Directory","name":"subject:dc8c085d6b5fd138ad04df25cbb794d43e83293fa3f0b0c61341a36d717ec9de:shop"}
CREATE TABLE object (format INTEGER NOT NULL, state TEXT NOT NULL);
INSERT INTO object VALUES (1, '{"holder":{"action":"action_f3317ad4ec00d22ba240da8489dba9d8da2a02343848fcae43cb86e8_15_0","fingerprint":"be5dcda2e9839358e22c7c7208abd43e9a2eb1473112cc9582988c194dbd0b1a"},"keys":[],"released":[]}');
