import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { withoutCredentials, withoutSecrets } from "../../src/support/secrets.js";

describe("text for people", () => {
  it.each([
    ["GET https://a.test/x?page=2&token=hunter2&b=1 failed", "GET https://a.test/x?page=2&token=***&b=1 failed"],
    ["https://a.test/#access_token=hunter2", "https://a.test/#access_token=***"],
    ["/x;jsessionid=hunter2", "/x;jsessionid=***"],
    ["'/x?X-Amz-Signature=hunter2&key=hunter2'", "'/x?X-Amz-Signature=***&key=***'"],
    ["/x?user%5Bpassword%5D=hunter2", "/x?user%5Bpassword%5D=***"],
    ["sent Authorization: Bearer hunter2 to it", "sent Authorization: Bearer *** to it"],
    ["[ 'authorization', 'Basic hunter2==' ]", "[ 'authorization', 'Basic ***' ]"],
  ])("hides the credential in %s", (text, shown) => expect(withoutCredentials(text)).toBe(shown));

  it("hides secrets in data, and keeps JSON valid", () => {
    const data = { headers: { authorization: "Custom 4711", "x-api-key": "4711", cookie: "a=4711" }, password: 4711 };
    for (const text of [inspect(data), inspect(new Map(Object.entries(data.headers))), JSON.stringify(data)]) {
      expect(withoutSecrets(text)).not.toContain("4711");
    }
    expect(JSON.parse(withoutSecrets(JSON.stringify(data))).password).toBe("***");
  });

  it.each(["/x?monkey=1&sort_key=name&tokens=5", "{ maxTokens: 100, passes: 2 }", "the bearer of bad news"])(
    "leaves %s alone",
    (text) => expect(withoutSecrets(text)).toBe(text),
  );
});
