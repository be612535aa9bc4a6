SELECT name || '!', name || id, id || name, upper(city), lower(name), length(name), char_length(name),
  octet_length(name) FROM customers ORDER BY id;
SELECT concat(name, ' ', city, id), concat_ws('-', name, city), name || city FROM customers ORDER BY id;
SELECT substring('hello' FROM 2 FOR 3), substr('hello', 2), substring('hello', 0, 3), left('hello', -1),
  right('hello', 2);
SELECT substr('hello', -1, 4), substr('hello', -2);
SELECT substring('order 123' FROM '[0-9]+'), substring('a=1' FROM '=(.)'), substring('a' FROM 'b');
SELECT position('l' IN 'hello'), strpos('hello', 'z'), replace('hello', 'l', 'L'), reverse('abc');
SELECT trim(' a '), trim(BOTH 'x' FROM 'xax'), ltrim(' a '), rtrim('axx', 'x'), btrim('xax', 'x');
SELECT lpad('7', 3, '0'), rpad('a', 3), repeat('ab', 2), translate('abc', 'ab', 'x'), ascii('a'), chr(233);
SELECT split_part('a,b', ',', 2), split_part('a,b', ',', 3), starts_with('abc', 'a'), md5('a');
SELECT initcap('hello wORLD-wide'), overlay('hello' PLACING 'XX' FROM 2 FOR 1);
SELECT format('%s is %s', name, id), format('%I = %L, 100%%', 'a b', city) FROM customers ORDER BY id;
SELECT quote_ident('a b'), quote_literal('it''s'), E'a\tb', $$it's$$, 'a\b';
SELECT name LIKE 'A%', name ILIKE 'b_b', name NOT LIKE '%e', 'a_' LIKE 'a\_', 'a%' LIKE 'a!%' ESCAPE '!'
  FROM customers ORDER BY id;
SELECT name ~ 'n', name ~* '^a', name !~ 'o', name !~* 'A' FROM customers ORDER BY id;
SELECT name SIMILAR TO '(A|B)%', name NOT SIMILAR TO '_o_', name SIMILAR TO 'A.n' FROM customers ORDER BY id;
SELECT name LIKE ANY (ARRAY['A%', 'B%']) FROM customers ORDER BY id;
SELECT regexp_replace('a1b2', '\d', '#'), regexp_replace('a1b2', '(\d)', '<\1>', 'g'), regexp_split_to_array('a1b', '\d');
SELECT 'abc'::varchar, 'abcdef'::varchar(3), name::varchar(2), 'a'::name, 'a'::"char" FROM customers WHERE id = 1;
SELECT '\x0102'::bytea, length('\x0102'::bytea), encode('\x0102', 'hex'), decode('AQI=', 'base64'), sha256('a');
SELECT convert_to('é', 'UTF8'), convert_from('\xc3a9', 'UTF8'), to_hex(255);
SELECT '00112233-4455-6677-8899-AABBCCDDEEFF'::uuid, length(gen_random_uuid()::text);
SELECT ARRAY[1, 2], ARRAY['a', NULL, 'b c'], '{1,2}'::int[], ARRAY[]::text[], (ARRAY[5, 6])[2], (ARRAY[5, 6, 7])[2:3];
SELECT array_length(ARRAY[1, 2], 1), cardinality(ARRAY[1]), array_position(ARRAY[5, 6], 6), array_upper(ARRAY[1], 1);
SELECT ARRAY[1] || 2, ARRAY[1] || ARRAY[2], array_append(ARRAY[1], 2), array_remove(ARRAY[1, 2, NULL], 1);
SELECT ARRAY[1, 2] @> ARRAY[1], ARRAY[1] <@ '{1,2}', ARRAY[1] && ARRAY[2], 2 = ANY (ARRAY[1, NULL]);
SELECT string_to_array('a,b', ','), array_to_string(ARRAY[1, NULL, 2], '-'), ARRAY[1, 2]::text;
SELECT ARRAY(SELECT name FROM customers ORDER BY id DESC), ARRAY(SELECT id FROM customers WHERE false);
SELECT unnest(ARRAY[1, 2]);
SELECT * FROM unnest(ARRAY['a', 'b']) WITH ORDINALITY AS t (item, place);
SELECT part FROM regexp_split_to_table('a b', ' ') AS part;
SELECT replace('aaaaa', 'aa', 'b'), replace('abc', '', 'x'), replace('äbä', 'ä', ''), replace(NULL, 'a', 'b'), replace('a', 'a', NULL);
SELECT regexp_replace(NULL, 'a', 'b'), regexp_replace('a', 'a', NULL), regexp_replace('aA', 'a', 'b', 'gi');
