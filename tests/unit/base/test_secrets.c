/* What the redactor hides, and what it must leave alone. What it has met stays known, so no secret
 * here is used twice by chance. */
#include "base/base.h"
#include "unit.h"

#define X SECRET_MARK

static void check_text(text_kind_t kind, const char *text, const char *expected)
{
    buffer_auto_t out = {0};
    secrets_append_hidden(&out, text, strlen(text), kind);
    assert_string_equal(buffer_text(&out), expected ? expected : text);
}

static void check_json(const char *text, const char *expected)
{
    json_auto_t *value = NULL;
    assert_ok(json_read(text, strlen(text), 0, NULL, &value));
    json_auto_t *hidden = secrets_hidden_copy(value), *again = secrets_hidden_copy(hidden);
    AUTO_FREE char *result = json_to_text(hidden);
    assert_string_equal(result, expected ? expected : text);
    assert_true(json_equal(hidden, again));
    assert_int_equal(secrets_were_hidden_in(hidden), expected != NULL);
}

TEST(a_parameter_is_judged_by_its_name_and_its_value)
{
    static const char *const secret[][2] = {{"hf_token", "\"abcdef\""},
                                            {"HF_TOKEN", "\"bcdefg\""},
                                            {"hub.token", "\"cdefgh\""},
                                            {"wandbApiKey", "\"k\""},
                                            {"db.password", "123456"},
                                            {"PGPASSWORD", "\"$ecret it\""},
                                            {"client-secret", "\"abc\""},
                                            {"deploy_token", "\"z9y8x7w6\""},
                                            {"wandb_key", "\"0123456789abcdef0123\""},
                                            {"anything", "\"hf_AbCdEfGhIjKlMnOpQrStUvWxYz\""}};
    for (size_t i = 0; i < COUNT_OF(secret); i++)
        check_json(path_format("{\"%s\":%s}", secret[i][0], secret[i][1]).text,
                   path_format("{\"%s\":\"" X "\"}", secret[i][0]).text);
    check_json(
        "{\"max_tokens\":\"4096\",\"eos_token\":\"end_of_text_50256\",\"eos_token_id\":2,"
        "\"tokenizer\":\"gpt2-xl-2019\","
        "\"placeholder_token\":\"<cat-toy>\",\"initializer_token\":\"sculpture\",\"token\":\"cls\","
        "\"flops_per_token\":\"1.2e10\",\"use_auth_token\":\"true\",\"token_file\":\"/run/"
        "token\",\"password\":\"\","
        "\"sort_key\":\"val/"
        "top1_accuracy\",\"forward_pass\":\"fused\",\"api_key\":\"${oc.env:KEY}\","
        "\"model\":\"hf_wav2vec2forpretraining\",\"image\":\"docker://ubuntu:22.04@sha256:ab\","
        "\"data\":\"http://host:8080/a@b\",\"repo\":\"ssh://git@host/r\",\"prompt\":\"password: "
        "what\"}",
        NULL);
}

TEST(only_the_secret_part_of_a_command_goes)
{
    check_json(
        "[\"--token\",\"t0ken-1\",\"--lr\",\"1\",\"--password=two words\",\"db.password=a&b\"]",
        "[\"--token\",\"" X "\",\"--lr\",\"1\",\"--password=" X "\",\"db.password=" X "\"]");
    check_json("[\"-c\",\"API_KEY=k3y2 ./prog --hf-token t0ken-2 --lr 1\"]",
               "[\"-c\",\"API_KEY=" X " ./prog --hf-token " X " --lr 1\"]");
    check_json("[\"s3://me:p@ss2@host/a\",\"db://me:x/y3@host\",\"https://h/"
               "f?sig=0a1b2c3d4e5f6a7b8c&v=2\",\"{\\\"api_key\\\": \\\"k3y4\\\"}\"]",
               "[\"s3://me:" X "@host/a\",\"db://me:" X "@host\",\"https://h/f?sig=" X
               "&v=2\",\"{\\\"api_key\\\": \\\"" X "\\\"}\"]");
    check_json("[\"--no-password\",\"data.csv\",\"--password\",\"--lr\",\"--max-tokens\",\"100\","
               "\"--eos-token\",\"</s>\"]",
               NULL);
}

TEST(prose_loses_more_than_code)
{
    check_text(TEXT_IS_PROSE, "login failed (password=swordfish, user=ann)",
               "login failed (password=" X ", user=ann)");
    check_text(TEXT_IS_PROSE, "['curl', '--token', 't0ken-9'] failed",
               "['curl', '--token', '" X "'] failed");
    check_text(TEXT_IS_PROSE, "Authorization: Basic YW5uOnB3\n", "Authorization: Basic " X "\n");
    check_text(TEXT_IS_PROSE, "{'Auth': 'Bearer abc.123.def'}", "{'Auth': 'Bearer " X "'}");
    check_text(TEXT_IS_PROSE, "-----BEGIN PRIVATE KEY-----\nAA\nBB\n-----END PRIVATE KEY-----",
               "-----BEGIN PRIVATE KEY-----\n" X "\n-----END PRIVATE KEY-----");
    check_text(TEXT_IS_PROSE,
               "Unexpected token: banana. The secret: kindness. export HF_TOKEN=$MINE", NULL);
    check_text(TEXT_IS_CODE,
               "password = getpass(); f(token=args.token); if (password == \"x\") a::secret::b",
               NULL);
    check_text(TEXT_IS_CODE, "env[\"HF_TOKEN\"] = \"t0ken-5\"", "env[\"HF_TOKEN\"] = \"" X "\"");
}

TEST(headers_connection_strings_and_qualified_names_have_them_too)
{
    check_json("[\"curl -H 'X-API-Key: k3y-10' -H 'PRIVATE-TOKEN: x9y8z7w6v5' -H 'Authorization: "
               "token k3y-12' -u me:pa55w0rd13\"]",
               "[\"curl -H 'X-API-Key: " X "' -H 'PRIVATE-TOKEN: " X "' -H 'Authorization: token " X
               "' -u me:" X "\"]");
    check_json("{\"odbc\":\"UID=sa;PWD=k3y-14\",\"db_pass\":\"p4ss$word!99\",\"password_db\":"
               "\"k3yk3y15\",\"HF_TOKEN_WRITE\":\"k3yk3y16\",\"api_keys\":[\"k3y-17\"]}",
               "{\"odbc\":\"UID=sa;PWD=" X "\",\"db_pass\":\"" X "\",\"password_db\":\"" X
               "\",\"HF_TOKEN_WRITE\":\"" X "\",\"api_keys\":[\"" X "\"]}");
    check_text(TEXT_IS_PROSE, "api_keys=['k3y-18', 'k3y-19'] sk-0a1b2c3d4e5f60718293a4b5c6d7e8f9",
               "api_keys=['" X "'] " X);
}

TEST(names_of_models_and_stages_are_none)
{
    check_json("[\"hf_AutoModelForCausalLM\",\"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\",\"sk-"
               "GradientBoostingClassifier\","
               "\"first_pass=stage1_frozen\",\"--placeholder_token\",\"reserved_token_1\",\"token_"
               "mixer=mlp2x4conv\","
               "\"password_file=run/pw2024.txt\",\"docker run -u 1000:1000 -e PWD=/a/b2c3d4e5\"]",
               NULL);
    check_text(TEXT_IS_PROSE, "token = tokenizer.decode(x), authorization: required by law", NULL);
}

/* Each would take minutes if every word read on to the end. */
TEST(a_long_run_is_read_once)
{
    static const char *const parts[] = {"s3://b/k1,", "s3://b:x/k,", "key=", "a_token=<"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_auto_t text = {0};
        while (text.size < 2 << 20)
            buffer_append_text(&text, parts[i]);
        check_text(TEXT_IS_PROSE, buffer_text(&text), NULL);
    }
}

TEST(a_secret_that_has_been_met_is_hidden_anywhere)
{
    setenv("MY_PASSWORD", "postgres", true);
    setenv("MY_TOKEN", "q1w2e3r4t5y6u7", true);
    setenv("MY_DATABASE", "db://ann:letmein@host", true);
    secrets_note_variables();
    check_text(TEXT_IS_PROSE, "postgres xq1w2e3r4t5y6u7x letmein, cut at q1w2e3r4t5y\n",
               X " x" X "x " X ", cut at " X "\n");
    check_json("{\"login\":\"q1w2e3r4t5y6u7\",\"engine\":\"postgres\"}",
               "{\"login\":\"" X "\",\"engine\":\"postgres\"}");
    check_text(TEXT_IS_PROSE, "/var/lib/postgresql", NULL);
    char patch[] = "+a q1w2e3r4t5y6u7\n";
    assert_true(secrets_star_out(patch, strlen(patch), TEXT_IS_CODE));
    assert_string_equal(patch, "+a **************\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_parameter_is_judged_by_its_name_and_its_value),
        cmocka_unit_test(only_the_secret_part_of_a_command_goes),
        cmocka_unit_test(prose_loses_more_than_code),
        cmocka_unit_test(headers_connection_strings_and_qualified_names_have_them_too),
        cmocka_unit_test(names_of_models_and_stages_are_none),
        cmocka_unit_test(a_long_run_is_read_once),
        cmocka_unit_test(a_secret_that_has_been_met_is_hidden_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
